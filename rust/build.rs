//! Links the library in `STOKER_LIB_DIR`, or else the one that pkg-config knows.

use std::{env, process::Command};

fn installed_folder() -> String {
    let answer = Command::new("pkg-config").args(["--variable=libdir", "stoker"]).output();
    match answer {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).trim().to_owned(),
        _ => panic!("Stoker was not found: set PKG_CONFIG_PATH to PREFIX/lib/pkgconfig, or STOKER_LIB_DIR"),
    }
}

fn main() {
    println!("cargo::rerun-if-env-changed=STOKER_LIB_DIR");
    println!("cargo::rerun-if-env-changed=PKG_CONFIG_PATH");
    let folder = env::var("STOKER_LIB_DIR").unwrap_or_else(|_| installed_folder());
    let library = if cfg!(feature = "compiler") { "stoker" } else { "stoker_runtime" };
    println!("cargo::rustc-link-search=native={folder}");
    println!("cargo::rustc-link-lib=dylib={library}");
    // Cargo gives a link argument only to this package's own programs. Others get DEP_STOKER_LIB_DIR.
    println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    println!("cargo::metadata=lib_dir={folder}");
}
