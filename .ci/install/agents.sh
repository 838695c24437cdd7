# Bubblewrap, Podman, and OpenCode 1.x and 2.x, for tests/plugins/candidates.
agents_installs=()
for agents_package in 1:opencode-ai@1.19.5 2:@opencode/cli@2.2.5; do
  agents_prefix="/opt/opencode-${agents_package%%:*}"
  if [ ! -x "$agents_prefix/node_modules/.bin/opencode" ]; then
    if ! command -v npm >/dev/null; then
      apt-get -o DPkg::Lock::Timeout=600 update -qq
      DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends npm
    fi
    npm install --silent --no-audit --no-fund --prefix "$agents_prefix" "${agents_package#*:}" &
    agents_installs+=($!)
  fi
done

agents_debs=(bubblewrap podman runc busybox-static git python3)
if ! dpkg -s "${agents_debs[@]}" >/dev/null 2>&1; then
  apt-get -o DPkg::Lock::Timeout=600 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends "${agents_debs[@]}"
fi

for agents_install in "${agents_installs[@]}"; do
  wait "$agents_install"
done
