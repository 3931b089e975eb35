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

# Unpacked and not installed, because Debian's package would start a server. Without it one test skips.
fetch_promtool() {
  command -v promtool >/dev/null || [[ -x build/tools/promtool ]] || (
    mkdir -p build/tools && cd build/tools && apt-get download -qq prometheus 2>/dev/null &&
      dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components=3 ./usr/bin/promtool && rm prometheus_*.deb
  ) || true
}

# The installation tests build a clone. With these, which they inherit, it reuses this checkout's objects.
use_ccache() {
  command -v ccache >/dev/null || return 0
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CMAKE_CUDA_COMPILER_LAUNCHER=ccache CCACHE_BASEDIR=$PWD CCACHE_DEPEND=1
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
}

# The presets `release` and `test` share build/, so the second only adds the tests.
build_preset() {
  local preset=$1
  use_ccache
  fetch_nvml_header
  cmake --preset "$preset" >/dev/null
  cmake --build --preset "$preset" --parallel "$(nproc)"
}
