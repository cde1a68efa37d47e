- id: check-import
  name: no import starts CUDA
  description: Imports each changed module, with no GPU, and names the lines that would start CUDA.
  entry: cudaguard check-import
  # The imports need the project's own environment, so cudaguard is installed there.
  language: system
  types: [python]
  files: \.py$
  # Importing one of these runs a program.
  exclude: (^|/)(__main__|setup|noxfile)\.py$
