"""One warm JVM that commands borrow in turn.

A keeper process owns the JVM and listens on a Unix socket in a folder that only its user can enter. A client stays in
its own Python process, and its connection to the keeper is its lease:

1. The client sends its `identity`. If that is the keeper's and nobody holds the lease, it gets a SparkContext that has
   never been used, behind a py4j port and secret that end with the lease. Otherwise it starts a JVM of its own.
2. It gives the JVM its working folder and environment, and the keeper a copy of each warehouse lock that it takes.
3. As it exits, it has the keeper end its queries. The keeper then makes the next context.
4. If the connection just ends, the keeper kills the JVM, then closes the locks, then starts another JVM.
"""
