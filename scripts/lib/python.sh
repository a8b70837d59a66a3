# shellcheck shell=bash
# A Python environment in .deps with the packages of scripts/requirements.txt.

# shellcheck source=scripts/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

python=$deps/python/bin/python

provide_python() {
  local wanted=$root/scripts/requirements.txt installed=$deps/python/requirements.txt
  cmp -s "$wanted" "$installed" && return
  python3 -c 'import ensurepip' 2>/dev/null || install_system_packages python3 python3-venv
  say "Fetching Python packages into $deps/python"
  quietly python3 -m venv --clear "$deps/python" || die "cannot make a Python environment"
  quietly "$python" -m pip install --requirement "$wanted" || die "cannot install $wanted"
  cp "$wanted" "$installed"
}
