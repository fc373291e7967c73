name: ciagent
description: Run a ciagent gate with its history, replay the promoted failures, and keep the reports.
inputs:
  command:
    description: What follows `ciagent`, such as `simulate --quorum 2/3`. It is split as a shell would, and nothing is expanded.
    default: test --runs 3
  working-directory:
    description: The folder that holds the spec.
    default: .
  replay:
    description: With `false`, the promoted failures are not replayed after `test` or `simulate`.
    default: "true"
  isolated:
    description: With `false`, ciagent is installed into the job's own Python, and may change the agent's packages.
    default: "true"
  extras:
    description: More extras to install, such as `langfuse`. An isolated install always has `openai,anthropic,google,a2a`.
    default: ""
  artifact-name:
    description: The name under which the reports are kept. It also names the history, so each job of a matrix needs its own.
    default: ciagent-report
outputs:
  exit-code:
    description: 0 gates held, 1 a gate failed, 2 could not measure.
    value: ${{ steps.gate.outputs.exit-code }}
  report:
    description: The path of the command's HTML report.
    value: ${{ steps.gate.outputs.report }}
runs:
  using: composite
  steps:
    # The agent may run on an older Python than ciagent does. The job's PATH stays as it is.
    - id: python
      if: inputs.isolated != 'false'
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install ciagent
      id: install
      shell: bash
      env:
        OWN_PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        python=python
        if [ -n "$OWN_PYTHON" ]; then
          "$OWN_PYTHON" -m venv "$RUNNER_TEMP/ciagent-venv"
          python="$RUNNER_TEMP/ciagent-venv/bin/python"
          EXTRAS="openai,anthropic,google,a2a${EXTRAS:+,$EXTRAS}"
          # Later steps can call `ciagent`, and `python` is still the job's own.
          mkdir -p "$RUNNER_TEMP/ciagent-bin"
          ln -sf "$RUNNER_TEMP/ciagent-venv/bin/ciagent" "$RUNNER_TEMP/ciagent-bin/ciagent"
          echo "$RUNNER_TEMP/ciagent-bin" >> "$GITHUB_PATH"
          # This is the agent's interpreter if the spec has no `python`.
          echo "CIAGENT_PYTHON=${CIAGENT_PYTHON:-$(command -v python || command -v python3)}" >> "$GITHUB_ENV"
        fi
        "$python" -m pip install --quiet "${GITHUB_ACTION_PATH}${EXTRAS:+[$EXTRAS]}"
        echo "python=$python" >> "$GITHUB_OUTPUT"
    - name: Find the store
      id: history
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        COMMAND: ${{ inputs.command }}
        HISTORY_NAME: ${{ github.workflow }} ${{ github.job }} ${{ inputs.artifact-name }}
      run: |
        "$PYTHON" -P -m ciagent.cli.github_action prepare
    - name: Restore the history
      if: steps.history.outputs.restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.history.outputs.store }}
        key: ${{ steps.history.outputs.key }}
        restore-keys: ${{ steps.history.outputs.prefix }}
    - name: Run the gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        COMMAND: ${{ inputs.command }}
        REPLAY: ${{ inputs.replay }}
        STAGED_ARTIFACT: ${{ inputs.artifact-name }}-staged
      run: |
        "$PYTHON" -P -m ciagent.cli.github_action run
    - name: Save the history
      if: ${{ !cancelled() && steps.history.outputs.key }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.history.outputs.store }}
        key: ${{ steps.history.outputs.key }}
    - name: Keep the staged failures
      if: ${{ !cancelled() && steps.gate.outputs.staged }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact-name }}-staged
        path: ${{ steps.gate.outputs.staged }}
        include-hidden-files: true
    - name: Keep the reports
      if: always() && steps.gate.outputs.reports
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.gate.outputs.reports }}
        if-no-files-found: ignore
