# Data, and the scripts that wrote it: there is nothing here to collect.
collect_ignore_glob = ['*.py']
