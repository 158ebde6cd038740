# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
install_data(
  'rdmatunectl.bash',
  rename: 'rdmatunectl',
  install_dir: get_option('datadir') / 'bash-completion/completions',
)

# Debian's zsh looks in site-functions only below /usr/local.
zsh_directory = prefix == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'
install_data('_rdmatunectl', install_dir: get_option('datadir') / zsh_directory)
