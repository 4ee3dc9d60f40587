name: Testrack
description: Builds a job and runs it on SwiftShader, with a step summary and annotations.

inputs:
  job:
    description: The job file.
    required: true
  virtual:
    description: The virtual devices, as DRIVER=COUNT, joined by commas.
    default: swiftshader=2
  base:
    description: A commit whose failures do not count as new. The checkout must have its history.
    default: ""
  out:
    description: The folder for the results.
    default: testrack-results
  sandbox:
    description: With false, virtual devices are plain processes, even where the adb sandbox could be had.
    default: "true"

runs:
  using: composite
  steps:
    - name: Install Testrack
      id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/setup" --action'

    - name: Restore builds and history
      id: restore
      uses: actions/cache/restore@v6
      with:
        path: ~/.local/share/testrack
        key: testrack-${{ runner.arch }}-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: testrack-${{ runner.arch }}-${{ github.job }}-

    - name: Run the job
      shell: bash
      env:
        JOB: ${{ inputs.job }}
        VIRTUAL: ${{ inputs.virtual }}
        BASE: ${{ inputs.base }}
        OUT: ${{ inputs.out }}
        SANDBOX: ${{ inputs.sandbox }}
      run: |
        # In a container, the checkout belongs to another user.
        export GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=safe.directory GIT_CONFIG_VALUE_0="$GITHUB_WORKSPACE"
        options=("--virtual=$VIRTUAL" "--out=$OUT")
        if [ -n "$BASE" ]; then options+=("--base=$BASE"); fi
        if [ "${SANDBOX,,}" = false ]; then options+=(--no-sandbox); fi
        # Build tools from conda-forge, if apt could not give them. The runner's own come first.
        export PATH="$PATH:$GITHUB_ACTION_PATH/.venv/tools/bin"

        # What tests print must not be taken for workflow commands.
        resume=$(cat /proc/sys/kernel/random/uuid)
        echo "::stop-commands::$resume"
        trap 'printf "\n::%s::\n" "$resume"' EXIT
        "$GITHUB_ACTION_PATH/.venv/bin/testrack" run "${options[@]}" -- "$JOB" 2>&1

    - name: Report
      if: ${{ !cancelled() }}
      shell: bash
      env:
        JOB: ${{ inputs.job }}
        OUT: ${{ inputs.out }}
      run: |
        if [ -f "$OUT/summary.md" ]; then
          cat -- "$OUT/summary.md" >>"$GITHUB_STEP_SUMMARY"
          "$GITHUB_ACTION_PATH/.venv/bin/python" -P -m testrack.server.triggers.github.annotations "$JOB" "$OUT"
        fi

    - name: Save builds and history
      if: ${{ !cancelled() && steps.restore.outcome == 'success' }}
      uses: actions/cache/save@v6
      with:
        path: ~/.local/share/testrack
        key: ${{ steps.restore.outputs.cache-primary-key }}
