# Builds into releases/windows: an executable that needs nothing else installed, and its download.
$ErrorActionPreference = 'Stop'
$repository = Split-Path $PSScriptRoot
$target = 'x86_64-pc-windows-msvc'
$cache = Join-Path $repository '.build/target'
$built = Join-Path $cache "$target/release/codex-discord-presence.exe"
$folder = Join-Path $repository 'releases/windows'
$executable = 'codex-discord-rich-presence.exe'
$download = 'codex-discord-presence-windows-x86_64.zip'

# Windows does not come with the Visual C++ runtime, so it is linked in.
$flags = $env:RUSTFLAGS
try {
    $env:RUSTFLAGS = "$flags -C target-feature=+crt-static"
    cargo build --release --locked --manifest-path (Join-Path $repository 'Cargo.toml') --target-dir $cache --target $target
} finally {
    $env:RUSTFLAGS = $flags
}
if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }
if ([Text.Encoding]::ASCII.GetString([IO.File]::ReadAllBytes($built)) -match 'vcruntime140(_1)?\.dll') {
    throw "$built needs the Visual C++ runtime."
}

New-Item -ItemType Directory -Force $folder | Out-Null
Copy-Item -LiteralPath $built (Join-Path $folder $executable)
Compress-Archive -Force -LiteralPath $built, (Join-Path $repository 'LICENSE') -DestinationPath (Join-Path $folder $download)
foreach ($name in $executable, $download) {
    $path = Join-Path $folder $name
    $hash = (Get-FileHash -Algorithm SHA256 -LiteralPath $path).Hash.ToLowerInvariant()
    [IO.File]::WriteAllText("$path.sha256", "$hash  $name`n")
    Write-Output "releases/windows/$name"
}
