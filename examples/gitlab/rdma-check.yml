# For .gitlab-ci.yml. It needs a runner that has rdmascope installed.
rdma:
  tags: [rdma]
  script:
    # Your own test, which leaves its captures in captures/.
    - ci/rdma-test.sh captures
    - >-
      rdmascope captures --policy ci/policy.toml --baseline ci/baseline.json
      --json rdma.json --junit rdma.xml --html rdma.html
  artifacts:
    when: always
    expose_as: RDMA report
    paths: [rdma.html, rdma.json]
    reports:
      junit: rdma.xml
