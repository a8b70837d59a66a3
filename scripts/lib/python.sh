# shellcheck shell=bash
# A Python environment in .deps with the packages of scripts/requirements.txt.

# shellcheck source=scripts/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

python=$deps/python/bin/python

# provide_python_environment FOLDER REQUIREMENTS
provide_python_environment() {
  local folder=$1 wanted=$2
  cmp -s "$wanted" "$folder/requirements.txt" && return
  python3 -c 'import ensurepip' 2>/dev/null || install_system_packages python3 python3-venv
  say "Fetching Python packages into $folder"
  quietly python3 -m venv --clear "$folder" || die "cannot make a Python environment"
  quietly "$folder/bin/python" -m pip install --requirement "$wanted" || die "cannot install $wanted"
  cp "$wanted" "$folder/requirements.txt"
}

provide_python() { provide_python_environment "${python%/bin/python}" "$root/scripts/requirements.txt"; }
