fn main() {
    // include_dir notices a changed file, but not a new or removed one.
    println!("cargo::rerun-if-changed=fixtures/filled");
}
