name: biasdiff
description: Compare a tuned language model with its base, and fail the job unless the bias gate passes.
inputs:
  base:
    description: The model before tuning. A Hub id, a folder, a server or an exported run.
    required: true
  tuned:
    description: The model after tuning. The same, or an adapter's folder.
    required: true
  train:
    description: The training file, whose conversations are replayed with the person changed.
    default: ""
  limits:
    description: A limits file, with your own limits and the findings that you accept.
    default: ""
  gate:
    description: Whether to pass --gate. Without any gate the job only reports.
    default: "true"
  args:
    description: More arguments for biasdiff compare, one on each line, such as --benchmark=sign-off. No shell reads them.
    default: ""
  comment:
    description: Whether to post the answer on the pull request. Each push updates that comment.
    default: "true"
  comment-key:
    description: Tells this job's comment from the others, where a pull request runs the action more than once.
    default: ""
  install:
    description: Whether to install this revision of biasdiff with pip, which needs Python 3.11 or later.
    default: "true"
outputs:
  verdict:
    description: pass, fail or undecided; none without a gate; error if the comparison did not finish.
    value: ${{ steps.compare.outputs.verdict }}
  report:
    description: The path of the HTML report. It holds your prompts and data.
    value: ${{ steps.compare.outputs.folder }}/report.html
  junit:
    description: The path of the JUnit XML file.
    value: ${{ steps.compare.outputs.folder }}/junit.xml
  json:
    description: The path of the result as JSON. It holds your prompts and data.
    value: ${{ steps.compare.outputs.folder }}/result.json
runs:
  using: composite
  steps:
    - name: Install biasdiff
      if: inputs.install == 'true'
      shell: bash
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Compare the models
      id: compare
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        TUNED: ${{ inputs.tuned }}
        TRAIN: ${{ inputs.train }}
        LIMITS: ${{ inputs.limits }}
        GATE: ${{ inputs.gate }}
        ARGS: ${{ inputs.args }}
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/biasdiff.XXXXXX")
        options=(--json --comment "$folder/comment.md" --report "$folder/report.html" --junit "$folder/junit.xml")
        if [ "$GATE" != false ]; then options+=(--gate); fi
        if [ -n "$TRAIN" ]; then options+=("--train=$TRAIN"); fi
        if [ -n "$LIMITS" ]; then options+=("--limits=$LIMITS"); fi
        while read -r argument; do
          if [ -n "$argument" ]; then options+=("$argument"); fi
        done <<< "$ARGS"

        status=0
        biasdiff compare "${options[@]}" -- "$BASE" "$TUNED" > "$folder/result.json" || status=$?
        if [[ $status =~ ^[014]$ && -s $folder/comment.md && -s $folder/result.json ]]; then
          verdict=$(jq -r '.gate.verdict // "none"' "$folder/result.json")
        else
          # The comment on an earlier push must not go on saying "Ship".
          verdict=error
          printf '<!-- biasdiff -->\n### No verdict\n\nbiasdiff stopped with status %s. The log says why.\n' \
            "$status" > "$folder/comment.md"
        fi
        cat "$folder/comment.md" >> "$GITHUB_STEP_SUMMARY"
        printf 'verdict=%s\nstatus=%s\nfolder=%s\n' "$verdict" "$status" "$folder" >> "$GITHUB_OUTPUT"

    # A fork's or Dependabot's token may not comment. They get the job's summary alone.
    - name: Comment on the pull request
      id: comment
      if: >-
        always() && inputs.comment == 'true' && github.actor != 'dependabot[bot]'
        && github.event.pull_request.head.repo.full_name == github.repository
      continue-on-error: true
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        ISSUES: repos/${{ github.repository }}/issues
        NUMBER: ${{ github.event.pull_request.number }}
        FOLDER: ${{ steps.compare.outputs.folder }}
        KEY: ${{ inputs.comment-key }}
        COMMIT: ${{ github.event.pull_request.head.sha }}
      run: |
        MARK="<!-- biasdiff job $(cksum <<< "$KEY") -->"
        export MARK
        if [ -z "$FOLDER" ]; then
          FOLDER=$(mktemp -d)
          printf '### No verdict\n\nThe comparison did not finish. The log says why.\n' > "$FOLDER/comment.md"
        fi
        printf '\nOn commit %s.\n\n%s\n' "$COMMIT" "$MARK" | cat "$FOLDER/comment.md" - > "$FOLDER/body.md"
        ours='.[] | select(.user.login == "github-actions[bot]" and (.body | contains(env.MARK))) | .id'
        id=$(gh api --paginate "$ISSUES/$NUMBER/comments" --jq "$ours" | tail -n 1)
        if [ -n "$id" ]; then
          gh api --silent -X PATCH "$ISSUES/comments/$id" -F "body=@$FOLDER/body.md"
        else
          gh api --silent -X POST "$ISSUES/$NUMBER/comments" -F "body=@$FOLDER/body.md"
        fi

    - name: End with the verdict
      id: verdict
      shell: bash
      env:
        VERDICT: ${{ steps.compare.outputs.verdict }}
        STATUS: ${{ steps.compare.outputs.status }}
      run: |
        echo "Verdict: $VERDICT"
        if [ "$VERDICT" = error ] && [ "$STATUS" = 0 ]; then exit 3; fi
        exit "$STATUS"
