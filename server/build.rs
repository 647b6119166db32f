//! Builds the browser's half of the window, so that `cargo build` alone gives a whole program.
//!
//! Leaves in `OUT_DIR` each asset and its Brotli twin, and names them all by one hash in `SOMAHUB_ASSETS_HASH`.
//! With `SOMAHUB_SKIP_WINDOW` set the WASM is left empty: pages render but do not react, and the build is quicker.

use std::{
    env, fs,
    io::Write,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-unknown-unknown";
const SKIP: &str = "SOMAHUB_SKIP_WINDOW";
/// All that the assets are made from, relative to the workspace.
const SOURCES: [&str; 6] = ["app", "frontend", "style", "crates/api", "Cargo.toml", "Cargo.lock"];
/// In cascade order.
const STYLES: [&str; 6] = ["tokens", "base", "controls", "shell", "abilities", "pages"];

fn main() -> Result<()> {
    let workspace = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let release = env::var("PROFILE")? == "release";

    println!("cargo::rerun-if-env-changed={SKIP}");
    for source in SOURCES {
        println!("cargo::rerun-if-changed=../{source}");
    }

    let (script, wasm) = match env::var_os(SKIP) {
        Some(_) => Default::default(),
        None => bind(&compile(&workspace, &out, release)?)?,
    };
    let styles = STYLES.iter().map(|name| fs::read(workspace.join(format!("style/{name}.css"))));
    let assets = [
        ("somahub.js", script),
        ("somahub_bg.wasm", wasm),
        ("somahub.css", styles.collect::<Result<Vec<_>, _>>()?.concat()),
        ("icon.svg", fs::read(workspace.join("style/icon.svg"))?),
    ];

    let mut hash = Sha256::new();
    for (name, bytes) in &assets {
        hash.update(bytes);
        fs::write(out.join(name), bytes)?;
        // Only a release pays for compression; an empty twin is never served.
        fs::write(
            out.join(format!("{name}.br")),
            if release { brotli(bytes)? } else { Vec::new() },
        )?;
    }
    let hash: String = hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=SOMAHUB_ASSETS_HASH={hash}");
    Ok(())
}

/// Compiles `frontend`, and returns the path of its WASM.
fn compile(workspace: &Path, out: &Path, release: bool) -> Result<PathBuf> {
    install_target()?;
    // The outer cargo holds the lock of its own folder. `out` is `target/<profile>/build/<package>/out`.
    let target_dir =
        out.ancestors().nth(4).context("OUT_DIR is not inside a target folder")?.join("frontend");
    let (profile, folder) =
        if release { ("wasm-release", "wasm-release") } else { ("dev", "debug") };
    // Erased components write other HTML, so the browser can only hydrate what a server of its own kind rendered.
    let erased = env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some();
    let flags = if erased { "--cfg=erase_components" } else { "" };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(workspace)
        .args([
            "build",
            "--package",
            "frontend",
            "--target",
            TARGET,
            "--profile",
            profile,
            "--target-dir",
        ])
        .arg(&target_dir)
        // The outer build may have flags for another processor, or clippy in place of rustc.
        .env("CARGO_ENCODED_RUSTFLAGS", flags)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "the window did not compile for {TARGET}");
    Ok(target_dir.join(TARGET).join(folder).join("frontend.wasm"))
}

fn install_target() -> Result<()> {
    let libraries = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    let installed = Path::new(String::from_utf8(libraries.stdout)?.trim()).is_dir()
        || Command::new("rustup")
            .args(["target", "add", TARGET])
            .status()
            .is_ok_and(|status| status.success());
    ensure!(
        installed,
        "the window needs Rust's WebAssembly target; run `rustup target add {TARGET}`"
    );
    Ok(())
}

/// Returns the script that loads the module, and the module as that script expects it.
fn bind(wasm: &Path) -> Result<(Vec<u8>, Vec<u8>)> {
    let mut output = wasm_bindgen_cli_support::Bindgen::new()
        .input_path(wasm)
        .out_name("somahub")
        .web(true)?
        .demangle(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate_output()?;
    Ok((output.js().into(), output.wasm_mut().emit_wasm()))
}

fn brotli(bytes: &[u8]) -> Result<Vec<u8>> {
    let (buffer, quality, window_bits) = (4096, 11, 22);
    let mut writer = brotli::CompressorWriter::new(Vec::new(), buffer, quality, window_bits);
    writer.write_all(bytes)?;
    Ok(writer.into_inner())
}
