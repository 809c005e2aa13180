#include "cli/command_line.h"

int main(int argc, char** argv) { return gfxrun::cli::passOn(gfxrun::cli::runCommandLine({argv + 1, argv + argc})); }
