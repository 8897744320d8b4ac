"""One thin printer for each language: `files(program)` gives each file's name and lines."""

from lagrange_control.codegen.languages import c, java, matlab, python

LANGUAGES = {
    "c": c.files,
    "casadi": python.casadi_files,
    "cpp": c.cpp_files,
    "java": java.files,
    "matlab": matlab.files,
    "python": python.files,
}
