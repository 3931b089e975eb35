# shellcheck shell=bash
# What quickstart, test and lint share. They source it from the root of the checkout.

venv=$PWD/build/venv

pip_install() {
  { [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"; } &&
    "$venv/bin/pip" install --quiet --disable-pip-version-check "$@"
}

find_nvcc() {
  local candidate
  for candidate in "${CUDACXX:-}" "${CUDA_HOME:-}/bin/nvcc" "$(command -v nvcc)" /usr/local/cuda/bin/nvcc; do
    [[ -x $candidate ]] && realpath "$candidate" && return 0
  done
  return 1
}

# Some toolkits come without nvml.h, which NVIDIA also publishes as a wheel.
fetch_nvml_header() {
  local nvcc
  nvcc=$(find_nvcc) || return 0
  [[ -e ${nvcc%/bin/nvcc}/include/nvml.h || -e build/nvml/include/nvml.h ]] && return 0
  if pip_install --no-deps --upgrade --target build/nvml/wheel nvidia-nvml-dev; then
    mkdir -p build/nvml/include
    find build/nvml/wheel -name nvml.h -exec cp {} build/nvml/include/ \;
  fi
}

# Usage: build_preset PRESET [CMAKE_OPTION...]
build_preset() {
  local preset=$1
  shift
  fetch_nvml_header
  cmake --preset "$preset" "$@" >/dev/null
  cmake --build --preset "$preset" --parallel "$(nproc)"
}
