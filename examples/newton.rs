//! A simulator's use of the library: analyse a pattern once, then factor and solve for each Newton step.
//!
//!     cargo run --release --example newton

use darcybench::{BlockMatrix, Device, Settings, Status, Stop};

const SIDE: usize = 200;

/// The Jacobian and the residual of `-laplace(u) + u^3 = 1` on a square, as `sprs` holds them.
fn linearise(u: &[f64]) -> (sprs::CsMat<f64>, Vec<f64>) {
    let stiffness = ((SIDE + 1) * (SIDE + 1)) as f64;
    let mut jacobian = sprs::TriMat::new((u.len(), u.len()));
    let mut residual = Vec::new();
    for (cell, &own) in u.iter().enumerate() {
        let (x, y) = (cell % SIDE, cell / SIDE);
        let around = [(x.wrapping_sub(1), y), (x + 1, y), (x, y.wrapping_sub(1)), (x, y + 1)];
        let mut imbalance = 1.0 - own.powi(3) - 4.0 * stiffness * own;
        jacobian.add_triplet(cell, cell, 4.0 * stiffness + 3.0 * own * own);
        for (x, y) in around.into_iter().filter(|&(x, y)| x < SIDE && y < SIDE) {
            jacobian.add_triplet(cell, y * SIDE + x, -stiffness);
            imbalance += stiffness * u[y * SIDE + x];
        }
        residual.push(imbalance);
    }
    (jacobian.to_csr(), residual)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let device = Device::preferred(None)?;
    let mut u = vec![0.0; SIDE * SIDE];
    let first = BlockMatrix::from_sprs(linearise(&u).0.view(), Some(1))?;
    let mut analysis = device.analyse(&first, &Settings::default())?;
    let resolved = analysis.resolved();
    println!("{} with {} parts on {}", resolved.precond, resolved.parts, device.info().name);

    for step in 1..=3 {
        let (jacobian, residual) = linearise(&u);
        let jacobian = BlockMatrix::from_sprs(jacobian.view(), Some(1))?;
        let solution = analysis.factor(&jacobian)?.solve(&residual, &Stop::default())?;
        if solution.status != Status::Converged {
            return Err(format!("step {step} ended with {}", solution.status).into());
        }
        u.iter_mut().zip(&solution.x).for_each(|(u, change)| *u += change);
        let imbalance = residual.iter().map(|value| value * value).sum::<f64>().sqrt();
        println!(
            "step {step}: imbalance {imbalance:.1e}, {} iterations, {:.1?}",
            solution.iterations, solution.solve_time
        );
    }
    Ok(())
}
