# shellcheck shell=sh
# What an installed p2pdoctor must do. Sourced at the top of the checkout; ends in a scratch folder.
source=$PWD
paste=$source/tests/pastes/switch-redirects.txt
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work" || exit

# Usage: try FOLDER_OF_THE_SIMULATOR P2PDOCTOR
try() {
  "$2" explain "$paste" | grep -q acs-redirect
  "$1/p2pdoctor-sim" -- "$2" check | grep -q '2 of 2 pairs'
  "$1/p2pdoctor-sim" --fault zeros:0-1 -- "$2" run -- printenv P2PDOCTOR_HIDE 2>/dev/null | grep -q 03:00.0
  "$1/../share/p2pdoctor/deploy/slurm/sweep" -h | grep -q Usage
  test -f "$1/../lib/systemd/system/p2pdoctor.service"
  echo "ok: $2"
}

# Installs into a fresh virtual environment, which is not activated.
# Usage: try_with_pip NAME PIP_ARGUMENT...
try_with_pip() {
  bin=$1/bin
  "${PYTHON:-python3}" -m venv "$1"
  shift
  "$bin/pip" install -q --no-index "$@"
  try "$bin" "$bin/p2pdoctor"
  "$bin/p2pdoctor-sim" -- "$bin/python" -c "import p2pdoctor; assert p2pdoctor.check().verdict == 'ok'"
  version=$("$bin/python" -c "from importlib.metadata import version; print(version('p2pdoctor'))")
  "$bin/python" -m p2pdoctor --version | grep -qF "$version"
  echo "ok: $bin/python"
}
