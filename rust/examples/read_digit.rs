//! Reads a digit with a plan of examples/digits/digits.onnx. It needs only libstoker_runtime:
//!
//!     cargo run --no-default-features --example read_digit PLAN ../examples/digits/seven.npy

use std::{env, error::Error, fs};

use stoker::{Engine, LoadOptions, View};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [plan, picture] = &arguments[..] else { return Err("usage: read_digit PLAN PICTURE.npy".into()) };
    let engine = Engine::load(plan, LoadOptions::default())?;

    // A .npy file ends with its elements.
    let file = fs::read(picture)?;
    let pixels = file.last_chunk::<64>().ok_or("the picture is not 8 by 8")?;
    let outputs = engine.create_context()?.run(&[View::new(pixels, &[1, 1, 8, 8])?])?;

    let probabilities = outputs[0].as_slice::<f32>()?.iter().enumerate();
    let (digit, _) = probabilities.max_by(|a, b| a.1.total_cmp(b.1)).ok_or("the plan gives nothing")?;
    println!("Stoker reads a {digit}");
    Ok(())
}
