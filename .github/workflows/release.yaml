# A tag such as v0.2.0 publishes the image and the chart to the repository's registry, and the package to its releases.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Check that the tag, the package and the chart name one version
        run: |
          version=${GITHUB_REF_NAME#v}
          test "$(jq -r .version package.json)" = "$version"
          test "$(yq .version deploy/chart/Chart.yaml)" = "$version"
          test "$(yq .appVersion deploy/chart/Chart.yaml)" = "$version"
          {
            echo "VERSION=$version"
            echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
            grep -oP '^ARG \KNODE_VERSION=.*' Dockerfile
          } >>"$GITHUB_ENV"
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ env.NODE_VERSION }}
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Test, and pack the package and the chart
        run: |
          npm test
          npm pack
          yq --inplace '.agones.image.registry = strenv(REGISTRY)' deploy/chart/values.yaml
          helm package deploy/chart --destination build/chart
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$REGISTRY/regatta:$VERSION" --push .
          helm push build/chart/*.tgz "oci://$REGISTRY/charts"
          docker cp "$(docker create "$REGISTRY/regatta:$VERSION"):/app/sbom.cdx.json" build/image.cdx.json
          sed -n "/^## $VERSION\$/,/^## /{/^## /!p}" CHANGELOG.md >build/notes.md
          gh release create "$GITHUB_REF_NAME" --notes-file build/notes.md \
            "regatta-$VERSION.tgz" build/chart/*.tgz dist/sbom.cdx.json build/image.cdx.json
