#include "solver.hpp"

int main(int argc, char** argv) {
    return app::run(argc, argv, bench::Solver::usage, [](const app::Arguments& arguments) {
        bench::Solver(0, arguments.count(0, "PIECES", 1) * bench::Solver::rows_of_a_piece,
                      cl_uint(arguments.count(1, "WORK", 4)))
            .run(true);
    });
}
