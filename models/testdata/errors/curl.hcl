component "a" {
  start = "curl -w %{http_code}" # want: write %%{http_code}
}
