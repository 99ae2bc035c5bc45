# Sources are relative to the staged release, which is also what the archive holds.
name: evictd
arch: ${EVICTD_ARCH}
version: ${EVICTD_VERSION}
platform: linux
section: admin
priority: optional
maintainer: Evictd maintainers <maintainers@users.noreply.evictd.example>
homepage: https://github.com/evictd/evictd
license: Apache-2.0
description: |-
  Kubernetes node-pressure eviction agent
  Watches memory, disk and PIDs on a node, and evicts the fewest pods that help
  through the Eviction API, before the kubelet or the kernel has to act.
umask: 0o022
rpm:
  buildhost: localhost
contents:
  - {src: evictd, dst: /usr/bin/evictd}
  - {src: systemd/evictd.service, dst: /usr/lib/systemd/system/evictd.service}
  - {dst: /etc/evictd, type: dir}
  - {src: systemd/config.yaml, dst: /etc/evictd/config.yaml, type: config|noreplace}
  - {src: systemd/evictd.default, dst: /etc/default/evictd, type: config|noreplace}
  - {src: completions/evictd.bash, dst: /usr/share/bash-completion/completions/evictd}
  - {src: completions/evictd.fish, dst: /usr/share/fish/vendor_completions.d/evictd.fish}
  - {src: completions/evictd.zsh, dst: /usr/share/zsh/vendor-completions/_evictd, packager: deb}
  - {src: completions/evictd.zsh, dst: /usr/share/zsh/site-functions/_evictd, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/evictd/copyright, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/evictd/LICENSE, type: license, packager: rpm}
scripts:
  postinstall: ../scripts/postinstall.sh
  preremove: ../scripts/preremove.sh
  postremove: ../scripts/postremove.sh
