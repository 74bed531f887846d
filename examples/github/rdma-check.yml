# For .github/workflows/. It needs a self-hosted runner that has rdmascope installed.
name: RDMA check
on: [push, pull_request]

jobs:
  rdma:
    runs-on: [self-hosted, rdma]
    steps:
      - uses: actions/checkout@v4

      # Your own test, which leaves its captures in captures/.
      - name: Run the test and capture it
        run: ci/rdma-test.sh captures

      - name: Judge the captures
        run: >-
          rdmascope captures --policy ci/policy.toml --baseline ci/baseline.json
          --json rdma.json --junit rdma.xml --markdown rdma.md --html rdma.html

      - name: Show the report on the run's page
        if: always() && hashFiles('rdma.md') != ''
        run: cat rdma.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: rdma-report
          path: rdma.*
