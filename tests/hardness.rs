//! The synthetic systems must be as hard as real ones.

use darcybench::generate::Field;
use darcybench::{Device, Precision, Precond, Settings, Status, Stop};

fn assert_needs_preconditioner(grid: [usize; 3], block_size: usize) {
    let system = Field::new(grid, block_size, 1).generate().unwrap();
    let solve = |precond| {
        let settings = Settings { precond, precision: Precision::Double, ..Settings::default() };
        let mut analysis = Device::cpu(Some(1)).unwrap().analyse(&system.matrix, &settings).unwrap();
        analysis.factor(&system.matrix).unwrap().solve(&system.rhs, &Stop::default()).unwrap()
    };
    assert_eq!(solve(Precond::None).status, Status::MaxIterations);
    let ilu0 = solve(Precond::Ilu0);
    assert_eq!(ilu0.status, Status::Converged);
    assert!((50..=500).contains(&ilu0.iterations), "{} iterations", ilu0.iterations);
}

#[test]
fn generates_hard_two_phase_system() {
    assert_needs_preconditioner([60, 50, 20], 2);
}

#[test]
fn generates_hard_three_phase_system() {
    assert_needs_preconditioner([40, 40, 16], 3);
}
