#!/usr/bin/env bash
# Installs mixtrace in each way that users can, and runs the main job outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# The three installs share their compiled dependencies.
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}

# Installs under the name $1 with the remaining arguments, then runs `init` and `run`.
install_and_run() {
  local root=$scratch/$1
  shift
  cargo install --quiet --root "$root" "$@"
  (
    cd "$root"
    bin/mixtrace init calibrate >experiment.toml
    bin/mixtrace run experiment.toml --out out --set calibration.observations=200 >/dev/null
    [ "$(wc -l <out/pairs.csv)" = 201 ]
    grep -q '<svg' out/report.html
    cmp out/bins.csv "$scratch/path/out/bins.csv"
    bin/mixtrace completions bash >completions.bash
    bash -n completions.bash
  )
  echo "installed from ${root##*/}, and ran"
}

cd "$checkout"
install_and_run path --locked --path .
install_and_run git --locked --git "file://$checkout" --rev "$(git rev-parse HEAD)" mixtrace

# The install below is the verification, and a stricter one: it sees nothing but the crates.
rm -f "$CARGO_TARGET_DIR"/package/mixtrace-*.crate
cargo package --quiet --locked --workspace --no-verify --allow-dirty
mkdir "$scratch/unpacked"
patches=()
for crate in "$CARGO_TARGET_DIR"/package/mixtrace-*.crate; do
  tar -xmzf "$crate" -C "$scratch/unpacked"
  name=$(basename "$crate" .crate)
  cmp LICENSE-MIT "$scratch/unpacked/$name/LICENSE-MIT"
  cmp LICENSE-APACHE "$scratch/unpacked/$name/LICENSE-APACHE"
  case $name in
    mixtrace-[0-9]*) binary=$scratch/unpacked/$name ;;
    *) patches+=(--config "patch.crates-io.${name%-[0-9]*}.path='$scratch/unpacked/$name'") ;;
  esac
done
# The patches stand in for the registry, and the lock file must name them in its place.
cargo metadata --quiet --format-version 1 --manifest-path "$binary/Cargo.toml" "${patches[@]}" >/dev/null
install_and_run crates --locked --path "$binary" "${patches[@]}"
