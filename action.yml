name: Retrieval gate
description: Stops a pull request that makes retrieval worse, and says why in one comment.

inputs:
  suite:
    description: The suite's YAML file.
    required: true
  results:
    description: A file of results to gate, in place of replaying the suite's retriever.
    default: ""
  retriever:
    description: A function as module:name, in place of the suite's retriever.
    default: ""
  base-ref:
    description: The branch, tag or commit whose rules, queries and baseline decide. Empty for the checkout's own.
    default: ${{ github.base_ref || github.event.merge_group.base_sha }}
  comment:
    description: Whether to keep a comment on the pull request.
    default: "true"
  token:
    description: Used only to write the comment.
    default: ${{ github.token }}
  working-directory:
    description: Where to run. The paths above start here.
    default: .

outputs:
  verdict:
    description: pass, fail, invalid or inconclusive.
    value: ${{ steps.gate.outputs.verdict }}
  reports:
    description: A folder with gate.html, gate.md, gate.json and gate.xml (JUnit).
    value: ${{ steps.gate.outputs.reports }}

# Inputs reach the scripts only as environment variables, so no text is ever read as shell.
# -P keeps a project's own package called harness from taking our place.
runs:
  using: composite
  steps:
    - name: Install retrieval-harness beside the retriever's packages
      shell: bash
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Gate
      id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        SUITE: ${{ inputs.suite }}
        RESULTS: ${{ inputs.results }}
        RETRIEVER: ${{ inputs.retriever }}
        BASE_REF: ${{ inputs.base-ref }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/retrieval-gate.XXXXXX")
        echo "reports=$reports" >> "$GITHUB_OUTPUT"
        # If the gate is killed, this stands in, so that an earlier PASS is not left on the pull request.
        echo "### INVALID: the gate did not finish. See the job's log." > "$reports/gate.md"
        options=(-o "$reports/gate.md" -o "$reports/gate.json" -o "$reports/gate.xml" -o "$reports/gate.html")
        if [ -n "$RESULTS" ]; then options+=("--results=$RESULTS"); fi
        if [ -n "$RETRIEVER" ]; then options+=("--retriever=$RETRIEVER"); fi

        # The log shows queries and whatever the retriever prints, and neither may act as a workflow command.
        resume=$(python -P -c "import secrets; print(secrets.token_hex())")
        echo "::stop-commands::$resume"
        if [ -n "$BASE_REF" ]; then
          # A full clone must not be made shallow. If the fetch fails, the checkout may have the ref already.
          fetch=(git fetch --quiet --no-tags)
          if [ "$(git rev-parse --is-shallow-repository)" = true ]; then fetch+=(--depth=1); fi
          "${fetch[@]}" origin "+$BASE_REF:refs/remotes/origin/$BASE_REF" || true
          if git show-ref --verify --quiet "refs/remotes/origin/$BASE_REF"; then BASE_REF="origin/$BASE_REF"; fi
          options+=("--base-ref=$BASE_REF")
        fi
        status=0
        python -P -m harness gate "${options[@]}" -- "$SUITE" 2>&1 || status=$?
        printf '\n::%s::\n' "$resume"

        verdict=invalid
        if [ -f "$reports/gate.json" ]; then
          verdict=$(python -P -c "import json, sys; print(json.load(sys.stdin)['verdict'])" < "$reports/gate.json")
        else
          cat "$reports/gate.md" >> "$GITHUB_STEP_SUMMARY"
          status=2
        fi
        echo "verdict=$verdict" >> "$GITHUB_OUTPUT"
        exit "$status"

    - name: Comment
      if: ${{ !cancelled() && inputs.comment == 'true' && steps.gate.outputs.reports != '' }}
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
        REPORTS: ${{ steps.gate.outputs.reports }}
        KEY: ${{ inputs.working-directory }} ${{ inputs.suite }} ${{ inputs.results }} ${{ inputs.retriever }}
      run: |
        # A fork's token is read-only. The verdict stands without the comment.
        python -P -m harness comment "--key=$KEY" "$REPORTS/gate.md" ||
          echo "::warning::The retrieval gate could not comment. Its report is in the job summary."
