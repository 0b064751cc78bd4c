# A nightly WireX run in shards, with one gate. Copy it to .github/workflows/ of a client's
# repository, set the repository variable WIREX_GIT_URL, and edit `env` and the list of shards.
name: WireX

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  # Where `cargo install --git` finds WireX and, optionally, at which commit.
  WIREX_GIT_URL: ${{ vars.WIREX_GIT_URL }}
  WIREX_GIT_REV: ${{ vars.WIREX_GIT_REV }}
  # Pin the fixtures and the client: shards of different builds do not merge.
  FIXTURES: tests@v21.0.2
  # The client's name in Hive, and in test names.
  CLIENT: reth
  # A Hive client image to pull and run straight on Docker. If empty, `hive --dev` runs the client.
  CLIENT_IMAGE: ""
  # For `hive --dev`: Hive's revision and, optionally, a client file in this repository.
  HIVE_REF: master
  CLIENT_FILE: ""
  # The gate's lists, as files in this repository. Either may be empty.
  KNOWN_FAILURES: ""
  IGNORED: ""

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - name: Build WireX
        run: |
          : "${WIREX_GIT_URL:?set this repository variable to the Git URL of WireX}"
          rustup toolchain install stable --profile minimal
          cargo +stable install --locked --root tools --git "$WIREX_GIT_URL" \
            ${WIREX_GIT_REV:+--rev "$WIREX_GIT_REV"} wirex
      - if: env.CLIENT_IMAGE == ''
        uses: actions/checkout@v5
        with:
          repository: ethereum/hive
          ref: ${{ env.HIVE_REF }}
          path: hive
      - if: env.CLIENT_IMAGE == ''
        uses: actions/setup-go@v6
        with:
          go-version-file: hive/go.mod
          cache: false
      - name: Build Hive
        if: env.CLIENT_IMAGE == ''
        run: |
          go -C hive build -o ../tools/bin/hive .
          cp -R hive/clients hive/simulators tools/
      # An artifact by itself loses the permission to execute.
      - run: tar -cf tools.tar -C tools .
      - uses: actions/upload-artifact@v4
        with:
          name: wirex-tools
          path: tools.tar
          overwrite: true

  shard:
    needs: build
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@v5
      - &download-tools
        uses: actions/download-artifact@v5
        with:
          name: wirex-tools
          path: ${{ runner.temp }}/tools
      - &unpack-tools
        name: Unpack the tools
        working-directory: ${{ runner.temp }}/tools
        run: tar -xf tools.tar && echo "$PWD/bin" >>"$GITHUB_PATH"
      - name: Pull the client
        if: env.CLIENT_IMAGE != ''
        run: docker pull "$CLIENT_IMAGE"
      - name: Start Hive
        if: env.CLIENT_IMAGE == ''
        timeout-minutes: 45
        working-directory: ${{ runner.temp }}/tools
        run: |
          logs=$RUNNER_TEMP/hive-logs
          mkdir "$logs"
          hive --dev --dev.addr 127.0.0.1:3000 --results-root "$logs" --client "$CLIENT" \
            ${CLIENT_FILE:+--client-file "$GITHUB_WORKSPACE/$CLIENT_FILE"} >"$logs/hive.log" 2>&1 &
          # Hive listens once it has built the client's image.
          until curl --silent --fail --output /dev/null http://127.0.0.1:3000/clients; do
            kill -0 $! || { cat "$logs/hive.log"; exit 1; }
            sleep 2
          done
      - name: Run the shard
        # Below the job's limit, so that an unfinished record is still uploaded.
        timeout-minutes: 300
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          client=(--hive-simulator http://127.0.0.1:3000)
          [ -z "$CLIENT_IMAGE" ] || client=(--client-image "$CLIENT_IMAGE" --client-name "$CLIENT")
          status=0
          wirex run "${client[@]}" --input "$FIXTURES" -n auto --quiet --no-html \
            --shard "$SHARD/$SHARDS" --results "$RUNNER_TEMP/results/shard-$SHARD" \
            --log-to "$RUNNER_TEMP/results/shard-$SHARD-logs" \
            ${KNOWN_FAILURES:+--known-failures "$KNOWN_FAILURES"} ${IGNORED:+--ignored "$IGNORED"} ||
            status=$?
          # Failures (1) and a shard in which nothing ran (5) are for the gate to judge.
          case $status in 1 | 5) ;; *) exit "$status" ;; esac
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: wirex-shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/results
          overwrite: true
      - if: always() && env.CLIENT_IMAGE == ''
        uses: actions/upload-artifact@v4
        with:
          name: hive-logs-${{ matrix.shard }}
          path: ${{ runner.temp }}/hive-logs
          retention-days: 7
          overwrite: true

  gate:
    needs: shard
    # A skipped job would count as a passed check.
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      actions: read
      contents: read
    steps:
      - uses: actions/checkout@v5
      - *download-tools
      - *unpack-tools
      - uses: actions/download-artifact@v5
        with:
          pattern: wirex-shard-*
          merge-multiple: true
          path: ${{ runner.temp }}/report
      - name: Fetch the last green run as the baseline
        continue-on-error: true
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          last=$(gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" \
            --status success --limit 1 --json databaseId --jq '.[].databaseId')
          [ -n "$last" ] || exit 0
          gh run download "$last" --name wirex-report --dir "$RUNNER_TEMP/baseline"
          echo "BASELINE=$RUNNER_TEMP/baseline" >>"$GITHUB_ENV"
      - name: Merge and judge; a missing or unfinished shard is red
        run: |
          report=$RUNNER_TEMP/report
          wirex report "$report" --html "$report/report.html" --junitxml "$report/junit.xml" \
            --markdown "$report/summary.md" --strict-known-failures ${BASELINE:+--baseline "$BASELINE"} \
            ${KNOWN_FAILURES:+--known-failures "$KNOWN_FAILURES"} ${IGNORED:+--ignored "$IGNORED"}
      - if: always()
        id: upload
        uses: actions/upload-artifact@v4
        with:
          name: wirex-report
          path: ${{ runner.temp }}/report
          overwrite: true
      - name: Show the summary on the job's page
        if: always()
        env:
          ARTIFACT: ${{ steps.upload.outputs.artifact-url }}
        # GitHub serves no single file of an artifact, so every link leads to the whole.
        run: sed "s|](\./[^)]*)|]($ARTIFACT)|g" "$RUNNER_TEMP/report/summary.md" >>"$GITHUB_STEP_SUMMARY"
      - name: Every shard must have ended in order
        if: needs.shard.result != 'success'
        run: exit 1
