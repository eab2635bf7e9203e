component "a" {
  start = "serve ${PORT:-80}" # want: write $${PORT:-80}
}
