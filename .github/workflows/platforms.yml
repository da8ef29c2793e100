# What .ci/run cannot do on one Linux machine: the real NDK, an emulator, and macOS.
name: Platforms

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  NDK_VERSION: 28.2.13676358

jobs:
  aar:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - name: Install the NDK
        run: |
          "$ANDROID_HOME/cmdline-tools/latest/bin/sdkmanager" "ndk;$NDK_VERSION"
          echo "ANDROID_NDK_HOME=$ANDROID_HOME/ndk/$NDK_VERSION" >>"$GITHUB_ENV"
      - run: make aar
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: 8.11.1
      - name: Build the example app from the AAR, with R8
        run: gradle -p examples/android assembleRelease
      - name: Read the app's libraries as a phone would
        run: |
          apk=$(find examples/android -name '*release*.apk' -print -quit)
          build/release/bin/twite doctor "$apk" --strict
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: build/dist
          if-no-files-found: error

  emulator:
    needs: aar
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {api: 24, target: default} # The oldest Android that Twite supports.
          - {api: 35, target: google_apis_ps16k} # Pages of 16 KB.
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - uses: gradle/actions/setup-gradle@v4
        with:
          gradle-version: 8.11.1
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: build/dist
      - name: Install the NDK
        run: |
          "$ANDROID_HOME/cmdline-tools/latest/bin/sdkmanager" "ndk;$NDK_VERSION"
          echo "ANDROID_NDK_HOME=$ANDROID_HOME/ndk/$NDK_VERSION" >>"$GITHUB_ENV"
      - name: Let the emulator use KVM
        run: sudo chmod a+rw /dev/kvm
      - uses: reactivecircus/android-emulator-runner@v2
        with:
          api-level: ${{ matrix.api }}
          target: ${{ matrix.target }}
          arch: x86_64
          ram-size: 4096M
          script: |
            scripts/test-on-device
            gradle -p examples/android connectedCheck

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-java@v4
        with:
          distribution: temurin
          java-version: 17
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install -r scripts/requirements/venv.txt
      - name: Build
        run: |
          cmake --preset release -DTWITE_REQUIRE_DEPENDENCIES=ON -DTWITE_BUILD_TESTS=ON \
            -DTWITE_VULKAN=OFF \
            -DTWITE_JNI=ON -DTWITE_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$(command -v python)"
          cmake --build --preset release
      - run: build/release/bin/twite doctor
      - run: ctest --test-dir build/release --output-on-failure
      # The published models are not in the repository, and with CI=true their tests would fail.
      - run: CI=false PYTHONPATH="$PWD/build/release/python" python -m pytest tests/python
      - name: Test the Java interface
        run: >-
          CI=false mvn -B -f java/pom.xml -pl twite test
          "-Dtwite.library.path=$PWD/build/release/lib/libtwite.dylib"
