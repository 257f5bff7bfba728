# shellcheck shell=bash
# Python environments with pinned packages, in $HEXFORGE_HOME. Source paths.sh first.

# Holds the folder until the script and its children end.
lock_home() {
  if ! mkdir -p "$HEXFORGE_HOME" || ! { exec 9>>"$HEXFORGE_HOME/setup.lock"; }; then
    echo "Cannot write to $HEXFORGE_HOME. Set HEXFORGE_HOME to a folder of yours that has 4 GB free." >&2
    exit 2
  fi
  flock --nonblock 9 && return
  echo "Waiting for another setup in $HEXFORGE_HOME" >&2
  flock 9
}

site_packages() { "$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))'; }

# is_current FOLDER PINS. The copy of the pins is written last, so an install that was cut off runs again.
is_current() { cmp -s "$2" "$1/requirements.txt"; }
mark_current() { cp "$2" "$1/requirements.txt" && rm -f "$1/requirements.old"; }

download_failed() {
  echo "Cannot install $1; the reason is above. It needs a Python package index and 4 GB free in $HEXFORGE_HOME." >&2
  echo "For a mirror, set PIP_INDEX_URL and UV_DEFAULT_INDEX. Run this again to go on." >&2
  exit 3
}

# install_pins FOLDER PINS
install_pins() {
  if ! "$HEXFORGE_UV" --version &>/dev/null; then
    /usr/bin/python3 -m venv --clear "$HEXFORGE_HOME/uv" >&2 || exit 3
    "$HEXFORGE_HOME/uv/bin/pip" install --quiet --retries 2 uv==0.13.15 >&2 || download_failed uv
  fi
  # After a cut, uv may take a half-written package for a whole one. It downloads all before it changes any, so an update
  # that fails for want of a network leaves the old ones working.
  local again=()
  if [[ -e "$1/requirements.txt" ]]; then
    mv "$1/requirements.txt" "$1/requirements.old"
  elif [[ -e "$1/requirements.old" ]]; then
    again=(--reinstall)
  else
    rm -rf "$1"
  fi
  # On one file system, the packages are hard links into the cache.
  local -x UV_CACHE_DIR=${UV_CACHE_DIR:-$HEXFORGE_HOME/uv-cache}
  # The working folder's uv.toml or pyproject.toml is another project's.
  local uv=("$HEXFORGE_UV" --directory "$HEXFORGE_HOME")
  "${uv[@]}" venv --quiet --allow-existing --python /usr/bin/python3 "$1"
  "${uv[@]}" pip sync --compile-bytecode --python "$1/bin/python" "$(realpath "$2")" "${again[@]}" 2>&1 |
    sed -u '/^ [-+~] /d; s/^/  /' >&2 || download_failed "the packages"
}

QNN_LIBRARIES=qnn/lib/x86_64-linux-clang

# package_folder TOOLCHAIN NAME: where its Python finds a package, which may be in the toolchain that it builds on.
package_folder() {
  "$1/bin/python" -I -c 'import importlib.util as u, sys; print(*u.find_spec(sys.argv[1]).submodule_search_locations)' "$2"
}

# link_parts TOOLCHAIN [SDK]: puts what the programs look for at fixed places in it.
link_parts() {
  local provider
  provider=$(package_folder "$1" onnxruntime_qnn)
  ln -sfnr "$(package_folder "$1" executorch)" "$1/executorch"
  if (($# > 1)); then
    ln -sfn "$2" "$1/qnn"
  else
    # ExecuTorch reads QNN's version from a folder laid out like Qualcomm's SDK.
    mkdir -p "$1/${QNN_LIBRARIES%/*}"
    ln -sfnr "$provider" "$1/$QNN_LIBRARIES"
  fi
  # For the emulator's kit, whose runner knows no version.
  mkdir -p "$1/onnxruntime"
  ln -f "$(package_folder "$1" onnxruntime)"/capi/libonnxruntime.so.* "$1/onnxruntime/libonnxruntime.so"
  ln -f "$provider/libonnxruntime_providers_qnn.so" "$1/onnxruntime/"
}
