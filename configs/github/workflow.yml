# Copy to .github/workflows/, and set `uses` and `job`. See docs/reference/github-action.md.
name: SwiftShader
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  swiftshader:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: ./ # In another repository than Testrack's: OWNER/testrack@COMMIT
        with:
          job: configs/swiftshader-ci.yaml
          base: ${{ github.event.pull_request.base.sha }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: testrack-results
          path: testrack-results
