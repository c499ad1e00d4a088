name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # for the list of changes
      - uses: actions/setup-go@v5
        with:
          go-version-file: tools/pulumi/go.mod
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Publish the plugin and the SDKs' packages as a GitHub release
        run: make release VERSION="${GITHUB_REF_NAME#v}"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      # Go takes a module from a tag, so the SDK with this version and download URL needs a commit, on no branch.
      - name: Tag the Go SDK
        run: |
          tar -xzf dist/pulumi-libvirt-native-go-*.tar.gz -C sdk/go
          git add sdk/go
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Stamp the Go SDK for $GITHUB_REF_NAME"
          git push origin "HEAD:refs/tags/sdk/go/$GITHUB_REF_NAME"
