# shellcheck shell=bash
# Debian's own Python: it is an optimized build, and in Debian 12 as old as any that users have.
if ! dpkg -s python3-venv >/dev/null 2>&1; then
  apt-get -o DPkg::Lock::Timeout=600 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends python3-venv
fi
export PYTHON=/usr/bin/python3
