name: ciagent
description: Run a ciagent gate, post its summary, and keep its report.
inputs:
  command:
    description: What follows `ciagent`, such as `simulate --quorum 2/3`. It is split as a shell would, and nothing is expanded.
    default: test --runs 3
  working-directory:
    description: The folder that holds the spec.
    default: .
  extras:
    description: Extras to install, such as `openai,anthropic`.
    default: ""
  artifact-name:
    description: The name under which the HTML report is kept. Each job of a matrix needs its own.
    default: ciagent-report
outputs:
  exit-code:
    description: 0 gates held, 1 a gate failed, 2 could not measure.
    value: ${{ steps.gate.outputs.exit-code }}
  report:
    description: The path of the HTML report.
    value: ${{ steps.gate.outputs.report }}
runs:
  using: composite
  steps:
    - name: Install ciagent beside the agent
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install --quiet "${GITHUB_ACTION_PATH}${EXTRAS:+[$EXTRAS]}"
    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        COMMAND: ${{ inputs.command }}
      run: |
        report="$(mktemp -d "$RUNNER_TEMP/ciagent.XXXXXX")/report.html"
        code=0
        python -P -c '
        import os, shlex, sys
        from ciagent.cli.main import main
        sys.argv[1:1] = shlex.split(os.environ["COMMAND"])
        main()' --format html --output "$report" </dev/null || code=$?
        printf 'report=%s\nexit-code=%s\n' "$report" "$code" >>"$GITHUB_OUTPUT"
        if [ ! -s "$GITHUB_STEP_SUMMARY" ]; then
          echo "ciagent exited with $code (0 gates held, 1 a gate failed, 2 could not measure)." >>"$GITHUB_STEP_SUMMARY"
        fi
        exit "$code"
    - name: Keep the report
      if: always() && steps.gate.outputs.report
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.gate.outputs.report }}
        if-no-files-found: ignore
