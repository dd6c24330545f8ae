//! Tests on the demo's model, which reads a handwritten digit.

use std::io::{self, Read};
use std::{fs, panic, thread};

use stoker::*;

const MODEL: &str = "../examples/digits/digits.onnx";
const ONE: [i64; 4] = [1, 1, 8, 8];

fn seven() -> Vec<u8> {
    let mut file = fs::read("../examples/digits/seven.npy").unwrap();
    file.split_off(file.len() - 64)
}

fn digit(probabilities: &[f32]) -> usize {
    (0..10).max_by(|&a, &b| probabilities[a].total_cmp(&probabilities[b])).unwrap()
}

fn options() -> BuildOptions {
    BuildOptions { tune: Some(false), ..Default::default() }
}

fn engine() -> Engine {
    let shapes = [("pixels".into(), ShapeRange::new(&ONE, &ONE, &[4, 1, 8, 8]))].into();
    Engine::build(MODEL, &BuildOptions { shapes, ..options() }).unwrap()
}

fn read_seven(context: &mut Context) -> usize {
    digit(context.run(&[View::new(&seven(), &ONE).unwrap()]).unwrap()[0].as_slice().unwrap())
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T>, kind: ErrorKind, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}

#[test]
fn a_plan_survives_bytes_readers_and_files() -> Result<()> {
    let built = engine();
    let path = format!("{}/digits.plan", env!("CARGO_TARGET_TMPDIR"));
    let (bytes, default) = (built.serialize()?, LoadOptions::default());
    built.save(&path)?;
    assert_eq!(&PlanInfo::inspect(&path)?, built.info());
    assert_eq!((built.info().batch, &built.info().outputs[0].shape[..]), ([1, 1, 4], &[DYNAMIC, 10][..]));
    for loaded in [
        Engine::load(&path, default),
        Engine::from_bytes(&bytes, default),
        Engine::from_reader(&bytes[..], default),
    ] {
        assert_eq!(read_seven(&mut loaded?.create_context()?), 7);
    }
    Ok(())
}

#[test]
fn threads_share_an_engine_and_pass_contexts() {
    let engine = engine();
    thread::scope(|scope| {
        for _ in 0..4 {
            let (engine, mut moved) = (&engine, engine.create_context().unwrap());
            scope.spawn(move || {
                assert_eq!(
                    [read_seven(&mut moved), read_seven(&mut engine.create_context().unwrap())],
                    [7, 7]
                );
            });
        }
    });
}

#[test]
fn runs_into_slices_and_refuses_those_that_do_not_fit() -> Result<()> {
    let mut context = engine().create_context()?;
    let pixels = seven().repeat(2);
    let inputs = [View::new(&pixels, &[2, 1, 8, 8])?];
    assert_eq!(context.output_shapes(Sizes::Batch(2))?, [[2, 10]]);
    let mut probabilities = [0.0_f32; 20];
    let small = ViewMut::new(&mut probabilities[..10], &[1, 10])?;
    assert_refused(context.run_into(&inputs, &mut [small]), ErrorKind::InvalidArgument, "[2, 10]");
    assert_eq!(probabilities, [0.0; 20]);
    context.run_into(&inputs, &mut [ViewMut::new(&mut probabilities, &[2, 10])?])?;
    assert_eq!(digit(&probabilities[10..]), 7);
    assert_eq!(context.last_output_shapes()?, [[2, 10]]);
    Ok(())
}

#[test]
fn runs_on_raw_pointers() -> Result<()> {
    let engine = engine();
    let (device, mut context) = (engine.device()?, engine.create_context()?);
    let input = View::new(&seven(), &ONE)?.to(device)?;
    let output = View::new(&[0.0_f32; 10], &[1, 10])?.to(device)?;
    let stream = Stream::new(device)?;
    let outputs = [output.as_ptr().cast_mut()];
    // SAFETY: both tensors have the right sizes, and are left alone until after the wait.
    unsafe { context.infer_async(&[input.as_ptr()], &outputs, stream.as_raw(), Sizes::Shapes(&[&ONE]))? };
    stream.synchronize()?;
    context.check()?;
    assert_eq!(digit(output.to(Device::Cpu)?.as_slice()?), 7);
    Ok(())
}

#[test]
fn halves_go_as_their_bits() -> Result<()> {
    let io_types = [("pixels".into(), DataType::Bf16)].into();
    let engine =
        Engine::build_from_bytes(&fs::read(MODEL).unwrap(), &BuildOptions { io_types, ..options() })?;
    let bits: Vec<_> = seven().iter().map(|pixel| (f32::from(*pixel).to_bits() >> 16) as u16).collect();
    let outputs = engine.create_context()?.run(&[View::new(&bits, &ONE)?.reinterpret(DataType::Bf16)?])?;
    assert_eq!(digit(outputs[0].as_slice()?), 7);
    assert_eq!(DataType::Int2.to_string(), "int2");
    Ok(())
}

#[test]
fn bad_input_names_its_cause_and_leaves_the_context_usable() -> Result<()> {
    use ErrorKind::*;
    assert_refused(Engine::load("absent.plan", LoadOptions::default()), Io, "absent.plan");
    assert_refused(Engine::load("a\0b", LoadOptions::default()), InvalidArgument, "zero byte");
    assert_refused(Engine::load(MODEL, LoadOptions::default()), InvalidPlan, "not a Stoker plan");
    assert_refused(Engine::build_from_bytes(b"", &options()), InvalidModel, "empty");
    assert_refused(Tensor::from_vec(vec![1_u8; 3], &[2, 2]), InvalidArgument, "3 values");
    assert_refused(View::new(&[1_u8], &[-1, -1]), InvalidArgument, "[-1, -1]");
    assert_refused(View::new(&[1_u8], &[1])?.reinterpret(DataType::Fp32), InvalidArgument, "size");
    assert_refused(Tensor::from_vec(vec![1_u8], &[])?.as_slice::<f32>(), InvalidArgument, "uint8");

    let mut context = engine().create_context()?;
    assert_refused(context.run(&[]), InvalidArgument, "pixels");
    assert_refused(context.run(&[View::new(&[0_i8; 64], &ONE)?]), InvalidArgument, "not int8");
    assert_refused(context.prepare(Sizes::Batch(5)), InvalidArgument, "1..4");
    assert_refused(context.prepare(Sizes::Shapes(&[])), InvalidArgument, "0 shapes");
    context.canceller().cancel();
    assert_eq!(read_seven(&mut context), 7);
    Ok(())
}

struct Failing(fn() -> io::Result<usize>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0()
    }
}

#[test]
fn a_readers_errors_and_panics_reach_the_caller() {
    let load = |read| Engine::from_reader(Failing(read), LoadOptions::default());
    assert_refused(load(|| Err(io::Error::other("the cable is out"))), ErrorKind::Io, "the cable is out");
    assert_refused(load(|| Ok(usize::MAX)), ErrorKind::Io, "more than");
    assert!(panic::catch_unwind(|| load(|| panic!("on purpose"))).is_err());
}

#[test]
fn a_module_takes_values() -> Result<()> {
    let module = Module::load(MODEL, &options())?;
    assert_eq!(
        (module.method_names(), module.input_names()),
        (vec!["forward".into()], vec!["pixels".into()])
    );
    let pixels = Value::from(Tensor::from_vec(seven(), &ONE)?);
    assert_eq!(digit(module.forward(std::slice::from_ref(&pixels))?.into_tensor()?.as_slice()?), 7);
    let outputs = module.run(&[("pixels", pixels)])?;
    assert_eq!((outputs[0].0.as_str(), digit(outputs[0].1.as_slice()?)), ("probabilities", 7));
    assert_refused(module.call("encode", &[], &[]), ErrorKind::InvalidArgument, "encode");
    Ok(())
}
