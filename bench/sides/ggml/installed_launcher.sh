#!/bin/sh
# Starts an installed ggml peer program for `anygemm report`, with the ggml-vulkan of the llama.cpp on the PATH, or
# else with the system's. Without one the program says so.
own=$(dirname "$0")
llama=$(command -v llama-server || command -v llama-cli) && llama=$(dirname "$(realpath "$llama")") || llama=$own
vulkan=
for folder in "$llama" "$llama/../lib" /usr/local/lib /usr/lib/*/ggml/backends* /usr/lib*/ggml /usr/lib*; do
  [ -n "$vulkan" ] || [ ! -f "$folder/libggml-vulkan.so" ] || vulkan=$folder/libggml-vulkan.so
done
exec "$0.bin" "$own/libanygemm-bench-ggml-server.so" "$vulkan" "" "$own" "$@"
