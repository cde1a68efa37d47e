shim_sources += custom_target(
  'jax_hooks',
  input: ['embed.py', 'jax_hooks.py'],
  output: 'jax_hooks.inc',
  command: [python, '@INPUT@', '@OUTPUT@'],
)
