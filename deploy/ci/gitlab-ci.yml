# Add to .gitlab-ci.yml. The runner needs `hexforge` on its PATH, and a route to the server.
# Set HEXFORGE_SERVER and a masked HEXFORGE_TOKEN among the project's CI/CD variables.
.npu:
  stage: test
  timeout: 2h 10m
  artifacts:
    when: always
    paths: [comment.md]
    reports:
      junit: junit.xml

npu:merge-request:
  extends: .npu
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - hexforge batch suite.yaml --baseline main --timeout 2h --junit junit.xml --markdown comment.md

# Compared with the baseline, which it replaces if it passes.
npu:main:
  extends: .npu
  resource_group: npu-baseline
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - hexforge batch suite.yaml --baseline main --save-baseline main --timeout 2h --junit junit.xml --markdown comment.md
