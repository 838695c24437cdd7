# ssh-keygen and ssh-agent, for tests/store/signing.
if ! command -v ssh-keygen >/dev/null; then
  apt-get -o DPkg::Lock::Timeout=600 update -qq
  DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=600 install -y -qq --no-install-recommends openssh-client
fi
