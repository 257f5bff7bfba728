# Copy to .github/workflows/. The runner needs `hexforge` on its PATH, and a route to the server.
name: npu
on:
  pull_request:
  push:
    branches: [main]

# So that an older push cannot end last, and become the baseline.
concurrency: npu-${{ github.ref }}

permissions:
  contents: read
  pull-requests: write

jobs:
  suite:
    # A pull request from a fork gets no token, and should not run on your own machine.
    if: github.event_name == 'push' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: self-hosted
    timeout-minutes: 130
    steps:
      - uses: actions/checkout@v4
        with:
          lfs: true

      # A push to main is compared with the one before it, and becomes the baseline if it passes.
      - name: Run the suite
        env:
          HEXFORGE_SERVER: ${{ vars.HEXFORGE_SERVER }}
          HEXFORGE_TOKEN: ${{ secrets.HEXFORGE_TOKEN }}
        run: |
          flags=(--baseline main --timeout 2h --junit junit.xml --markdown comment.md)
          if [[ "$GITHUB_EVENT_NAME" == push ]]; then flags+=(--save-baseline main); fi
          hexforge batch suite.yaml "${flags[@]}"

      - name: Show the report
        if: ${{ !cancelled() && hashFiles('comment.md') != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          cat comment.md >> "$GITHUB_STEP_SUMMARY"
          if [[ -n "$PULL_REQUEST" ]]; then gh pr comment "$PULL_REQUEST" --body-file comment.md; fi

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: junit
          path: junit.xml
