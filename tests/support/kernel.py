"""A host whose kernel refuses the sandbox, as a stock Ubuntu 24.04 does."""

# Put it before a command. The setting holds only inside the new user namespace.
REFUSING_KERNEL = [
    *("unshare", "--map-root-user", "sh", "-c"),
    *('echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "sh"),
]
