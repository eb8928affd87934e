# Builds for Windows into releases/windows, with a checksum.
$ErrorActionPreference = 'Stop'
$repository = Split-Path $PSScriptRoot
$target = Join-Path $repository '.build/target'
$folder = Join-Path $repository 'releases/windows'
$name = 'codex-discord-rich-presence.exe'

cargo build --release --locked --manifest-path (Join-Path $repository 'Cargo.toml') --target-dir $target
if ($LASTEXITCODE -ne 0) { exit $LASTEXITCODE }
New-Item -ItemType Directory -Force $folder | Out-Null
$executable = Join-Path $folder $name
Copy-Item (Join-Path $target 'release/codex-discord-presence.exe') $executable
$hash = (Get-FileHash -Algorithm SHA256 $executable).Hash.ToLowerInvariant()
[IO.File]::WriteAllText("$executable.sha256", "$hash  $name`n")
Write-Output "releases/windows/$name"
