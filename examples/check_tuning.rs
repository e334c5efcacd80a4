//! Compares `tune` and the `auto` rule with the exhaustive sweep, on right-hand sides that none of them has seen.
//!
//!     cargo run --release --example check_tuning -- DEVICE TOLERANCE SYSTEM...

use std::error::Error;

use darcybench::bench::Search;
use darcybench::measure::{Case, Problem};
use darcybench::tune::{Choice, Fixed, Request, SavedSettings, perturbed};
use darcybench::{Device, Precond, Settings, Stop};

/// Perturbation seeds, disjoint from those that `tune` uses.
const VALIDATION_SEEDS: std::ops::Range<u64> = 1000..1008;

/// The total time to solution of each configuration, interleaved. Each solve counts as the faster of two runs.
fn measure_configurations(
    request: &Request,
    problem: &Problem,
    configurations: &[Choice],
) -> Result<Vec<f64>, Box<dyn Error>> {
    let Problem { matrix, rhs, .. } = problem;
    let analyse = |configuration| request.case.device.analyse(matrix, &request.settings(configuration));
    let mut analyses = configurations.iter().map(analyse).collect::<Result<Vec<_>, _>>()?;
    let mut seconds = vec![0.0; configurations.len()];
    for seed in VALIDATION_SEEDS {
        let rhs = perturbed(rhs, matrix.block_size(), seed);
        let mut fastest = vec![f64::INFINITY; configurations.len()];
        for index in (0..configurations.len()).cycle().take(2 * configurations.len()) {
            let mut factors = analyses[index].factor(matrix)?;
            let time = factors.factor_time() + factors.solve(&rhs, &request.case.stop)?.solve_time;
            fastest[index] = fastest[index].min(time.as_secs_f64());
        }
        seconds.iter_mut().zip(fastest).for_each(|(sum, time)| *sum += time);
    }
    Ok(seconds)
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [device, tolerance, systems @ ..] = &arguments[..] else {
        return Err("usage: DEVICE TOLERANCE SYSTEM...".into());
    };
    let stop = Stop { tolerance: tolerance.parse()?, ..Stop::default() };
    let case = Case::new(Device::find(device, None)?, Settings::default(), stop);
    // Otherwise `tune` would select CPR, which is several times faster than any swept configuration.
    let fixed = Fixed { precond: Some(Precond::Kk), ..Fixed::default() };
    let request = Request { case, fixed, budget: None, exhaustive: false };
    println!("system | tune over sweep | auto over sweep | share of the sweep's time | auto parts | the sweep's best");
    for system in systems {
        let source = Search { block_size: None, seed: None }.one(system.as_ref())?;
        let problems = [source.load(source.rhs_file().as_deref(), drop)?];
        let tuned = request.run(&problems, &mut |_| {})?;
        let swept = Request { exhaustive: true, ..request.clone() }.run(&problems, &mut |_| {})?;
        let (Some(chosen), Some(best)) = (&tuned.best, &swept.best) else {
            return Err("no configuration converges".into());
        };
        let configurations = [chosen.choice, tuned.candidates[0].choice, best.choice];
        let seconds = measure_configurations(&request, &problems[0], &configurations)?;
        let (share, flags) =
            (tuned.search_ms / swept.search_ms, SavedSettings::of(&request.settings(&best.choice)).to_flags());
        let [tune, auto] = [0, 1].map(|index| seconds[index] / seconds[2]);
        println!("{} | {tune:.2} | {auto:.2} | {share:.2} | {} | {flags}", problems[0].name, configurations[1].parts);
    }
    Ok(())
}
