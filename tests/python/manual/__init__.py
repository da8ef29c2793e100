"""Holds the manual to the product: its fenced blocks, its links, and the names that it gives.

A block is run, unless one of these comments stands right above it:

    <!-- not run: REASON -->
    <!-- quoted from PATH -->       its text must be in that file

| Language         | What happens                                                                |
|------------------|-----------------------------------------------------------------------------|
| `python`         | A page's blocks run in order. If one needs PyTorch, tests/slow runs them.   |
| `java`           | Each is a method's body. One that needs Android is only compiled.           |
| `c`, `cpp`       | Each is a function's body, or a whole program, on an installed library.     |
| `cmake`          | It builds the page's whole program.                                         |
| `sh`, or none    | Twite's commands must succeed. `test_shell.ELSEWHERE` lists other programs. |
| `console`        | So must each after a `$`, and it must print the lines that follow.          |
| `toml`           | It is read as the matrix of `twite-compare`.                                |

Any other block needs a comment. In Python and Java, a comment after a print is what it prints,
unless it is a sentence. `files` has the files that samples name, and `given` their variables.
"""
