"""One thin printer for each language: `files(program)` gives each file's name and lines."""

from lagrange_control.codegen.languages import c, casadi, cpp, java, matlab, python

LANGUAGES = {
    "c": c.files,
    "casadi": casadi.files,
    "cpp": cpp.files,
    "java": java.files,
    "matlab": matlab.files,
    "python": python.files,
}
