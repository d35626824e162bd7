# Runs .ci/run on every push and pull request. A tag such as v1.2.3 that passes is then published.
name: ci

on:
  push:
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Check that the tag is the version
        if: startsWith(github.ref, 'refs/tags/v')
        run: |
          grep -qxF "set(HOTLINE_VERSION ${GITHUB_REF_NAME#v})" cmake/version.cmake || {
            echo "::error::The tag $GITHUB_REF_NAME is not the version in cmake/version.cmake"
            exit 1
          }

      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
          init-shell: none

      # The tests need Debian 12, root and BPF. They also match the kernel's process ids and
      # cgroups with their own, which a job's `container:` does not allow.
      - name: Run .ci/run
        run: |
          docker run --rm --privileged --pid=host --cgroupns=host --shm-size=2g \
            --volume "$PWD:/hotline" --workdir /hotline \
            --volume "$RUNNER_TEMP/bin/micromamba:/usr/local/bin/micromamba:ro" \
            --volume /sys/fs/cgroup:/sys/fs/cgroup \
            --env CI=true --env DEBIAN_FRONTEND=noninteractive \
            debian:12 sh -ec '
              apt-get update -qq
              apt-get install -y -qq --no-install-recommends make git curl ca-certificates procps
              git config --global safe.directory /hotline
              .ci/run'

      # The step `package` made these and tested them.
      - uses: actions/upload-artifact@v4
        if: startsWith(github.ref, 'refs/tags/v')
        with:
          name: packages
          path: build/package/
          if-no-files-found: error

  # Only this job can write, and it runs none of the project's code.
  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: packages

      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum --check SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
