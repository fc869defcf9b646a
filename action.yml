name: Install Paddock
description: Downloads a release of Paddock, verifies it, and puts it on PATH for the job's later steps.
inputs:
  version:
    description: The release to install, such as 0.2.0. The default is the version of the action itself.
    default: ""
  url:
    description: The folder that holds a release's files, such as a mirror. It takes the place of version.
    default: ""
runs:
  using: composite
  steps:
    - name: Install Paddock
      shell: bash
      # Values reach the script as variables, so that none of them is read as shell code.
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        INPUT_URL: ${{ inputs.url }}
        INPUT_VERSION: ${{ inputs.version }}
      run: |
        version=${INPUT_VERSION:-$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")}
        if [[ ! $version =~ ^v?[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]]; then
          echo "::error::The input version must look like 0.2.0."
          exit 1
        fi
        releases=$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-$GITHUB_REPOSITORY}/releases/download
        export PADDOCK_RELEASE_URL=${INPUT_URL:-$releases/v${version#v}}
        export PADDOCK_INSTALL_DIR=$RUNNER_TEMP/paddock-bin
        PATH=$PATH:$PADDOCK_INSTALL_DIR sh "$GITHUB_ACTION_PATH/packaging/install.sh"
        echo "$PADDOCK_INSTALL_DIR" >> "$GITHUB_PATH"
