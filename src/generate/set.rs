//! Sets of systems: those that `matrices/` defines, and those that users write in the same form.

use std::collections::HashSet;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::field::Field;

/// In the order of [`Set::BUILT_IN`].
const DEFINITIONS: [&str; 3] = [
    include_str!("../../matrices/quick.toml"),
    include_str!("../../matrices/paper.toml"),
    include_str!("../../matrices/scaling.toml"),
];

/// Systems that are benchmarked together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Set {
    /// Matrix files and directories, relative to the set file.
    #[serde(default)]
    pub files: Vec<PathBuf>,
    /// The fields, in the order in which they run.
    #[serde(default)]
    pub members: Vec<Member>,
}

/// An invalid set definition.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
#[non_exhaustive]
pub enum SetError {
    #[error("line {line}: {message}")]
    Syntax { line: usize, message: String },
    #[error("the set has no `files` and no `[[members]]`")]
    Empty,
    #[error("two members are named {0:?}")]
    DuplicateName(String),
    #[error("member name {0:?} is not a valid file name")]
    InvalidName(String),
}

impl FromStr for Set {
    type Err = SetError;

    fn from_str(text: &str) -> Result<Self, SetError> {
        let set: Self = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            SetError::Syntax { line: 1 + before.filter(|&byte| byte == b'\n').count(), message: error.message().into() }
        })?;
        let mut names = HashSet::new();
        for Member { name, .. } in &set.members {
            if name.is_empty() || name.contains(['/', '\\', ':', '\0']) {
                return Err(SetError::InvalidName(name.clone()));
            }
            if !names.insert(name) {
                return Err(SetError::DuplicateName(name.clone()));
            }
        }
        if set.files.is_empty() && set.members.is_empty() { Err(SetError::Empty) } else { Ok(set) }
    }
}

/// One field of a set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Member {
    /// Such as `synthetic-paper-02`. What follows the last hyphen is the short name.
    pub name: String,
    /// The parameters of the field.
    pub field: Field,
}

impl Member {
    /// The unknown count of the system, without generating it.
    pub fn count_unknowns(&self) -> usize {
        let cell_count = self.field.grid.into_iter().fold(1, usize::saturating_mul);
        cell_count
            .saturating_sub((self.field.geology.inactive * cell_count as f64) as usize)
            .saturating_mul(self.field.block_size)
    }
}

impl Set {
    /// The names of the sets that are compiled in.
    pub const BUILT_IN: [&str; 3] = ["quick", "paper", "scaling"];

    /// The compiled-in set of this name.
    pub fn from_built_in(name: &str) -> Option<Self> {
        let index = Self::BUILT_IN.iter().position(|&built_in_name| built_in_name == name)?;
        Some(DEFINITIONS[index].parse().expect("the tests parse every built-in set"))
    }

    /// The member with this full or short name. Leading zeros do not count.
    pub fn find_member(&self, name: &str) -> Option<&Member> {
        let has_short_name = |member: &&Member| {
            let short = member.name.rsplit_once('-').map_or(member.name.as_str(), |(_, short)| short);
            short.trim_start_matches('0') == name.trim_start_matches('0')
        };
        self.members.iter().find(|member| member.name == name).or_else(|| self.members.iter().find(has_short_name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_member(name: &str) -> String {
        format!("[[members]]\nname = {name:?}\nfield = {{ grid = [4, 4, 2], block_size = 2, seed = 1 }}\n")
    }

    #[test]
    fn counts_unknowns_without_generating() {
        for member in &Set::from_built_in("quick").unwrap().members[..3] {
            assert_eq!(member.count_unknowns(), member.field.generate().unwrap().matrix.unknown_count());
        }
    }

    #[test]
    fn applies_defaults_to_all_but_grid() {
        let set: Set = "[[members]]\nname = 'a'\nfield.grid = [4, 4, 2]".parse().unwrap();
        assert_eq!(set.members[0].field, Field::new([4, 4, 2], 3, 1));
    }

    #[test]
    fn reports_cause_of_invalid_set() {
        let cases = [
            (String::new(), "no `files`"),
            (format_member("a") + "colour = 1", "line 4: unknown field `colour`"),
            (format_member("a") + &format_member("a"), "two members"),
            (format_member("../a"), "not a valid file name"),
        ];
        for (text, expected) in cases {
            let message = text.parse::<Set>().unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
