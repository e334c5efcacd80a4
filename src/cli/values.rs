//! Parsers for the values of flags that several commands share.

use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use darcybench::bench::{Auto, Parts};
use darcybench::matrix::MAX_BLOCK_SIZE;
use strum::VariantNames;

/// Parses the name of an enum variant; `--help` lists the names.
pub fn create_enum_parser<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

/// Parses `auto` or the name of an enum variant.
pub fn create_auto_enum_parser<T>() -> impl TypedValueParser<Value = Auto<T>>
where
    T: VariantNames + FromStr<Err = strum::ParseError> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(["auto"].iter().chain(T::VARIANTS)).try_map(|name| name.parse::<Auto<T>>())
}

pub fn create_switch_parser() -> impl TypedValueParser<Value = bool> {
    PossibleValuesParser::new(["on", "off"]).map(|name| name == "on")
}

pub fn parse_count(text: &str) -> Result<usize, String> {
    parse_validated(text, |&count| count > 0, "an integer >= 1")
}

pub fn parse_count_or_auto(text: &str) -> Result<Auto<usize>, String> {
    parse_validated(text, |&count| count != Auto(Some(0)), "an integer >= 1, or auto")
}

pub fn parse_index_or_auto(text: &str) -> Result<Auto<usize>, String> {
    parse_validated(text, |_| true, "an integer >= 0, or auto")
}

/// Parses a count such as `30000`, `30k`, `1.5m` or `1e6`.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let number = text.to_lowercase().replace('k', "e3").replace('m', "e6");
    parse_validated(&number, |&size: &f64| size >= 0.0 && size.is_finite(), "a size, such as 50000, 50k or 2m")
        .map(|size| size as usize)
}

pub fn parse_parts(text: &str) -> Result<Parts, String> {
    match text {
        "tune" => Ok(Parts::Tuned),
        _ => parse_count_or_auto(text).map(Parts::Count).map_err(|_| "expected an integer >= 1, auto or tune".into()),
    }
}

pub fn parse_bytes(text: &str) -> Result<u64, String> {
    parse_size::parse_size(text).map_err(|_| "expected a number of bytes, such as 800M, 4GB or 4GiB".into())
}

pub fn parse_block_size(text: &str) -> Result<usize, String> {
    parse_validated(text, |size| (1..=MAX_BLOCK_SIZE).contains(size), &format!("1 to {MAX_BLOCK_SIZE}"))
}

pub fn parse_tolerance(text: &str) -> Result<f64, String> {
    parse_validated(
        text,
        |&tolerance: &f64| tolerance > 0.0 && tolerance.is_finite(),
        "a finite number > 0, such as 1e-6",
    )
}

pub fn parse_threshold(text: &str) -> Result<Auto<f64>, String> {
    let is_valid = |weight: &Auto<f64>| weight.0.is_none_or(|weight| weight >= 0.0 && weight.is_finite());
    parse_validated(text, is_valid, "a finite number >= 0, or auto")
}

pub fn parse_fraction(text: &str) -> Result<f64, String> {
    parse_validated(text, |&value| 0.0 < value && value < 1.0, "a number above 0 and below 1")
}

pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    let duration = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration.ok_or_else(|| "expected a number of seconds".into())
}

pub fn parse_grid(text: &str) -> Result<[usize; 3], String> {
    let extents = text.split(['x', 'X']).map(|extent| parse_count(extent).ok()).collect::<Option<Vec<_>>>();
    extents.and_then(|extents| extents.try_into().ok()).ok_or_else(|| "expected three counts, such as 60x60x20".into())
}

fn parse_validated<T: FromStr>(text: &str, is_valid: impl Fn(&T) -> bool, expected: &str) -> Result<T, String> {
    text.parse().ok().filter(is_valid).ok_or_else(|| format!("expected {expected}"))
}
