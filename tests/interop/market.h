/* Reads the MatrixMarket system from which a library builds its own objects, independently of darcybench's readers. */

#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition)                                                 \
    do {                                                                   \
        if (!(condition)) {                                                \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                       \
        }                                                                  \
    } while (0)

/* Indices are zero-based. */
typedef struct {
    int row, column;
    double value;
} Entry;

typedef struct {
    int row_count, entry_count;
    Entry *entries;
    double *rhs;
} System;

/* Opens a file at its size line. */
static FILE *open_market_file(const char *path) {
    FILE *file = fopen(path, "r");
    char line[1024];
    REQUIRE(file);
    while (fscanf(file, " %%%1023[^\n]", line) == 1) {
    }
    return file;
}

static System read_market_system(const char *matrix_path, const char *rhs_path) {
    System system;
    FILE *file = open_market_file(matrix_path);
    REQUIRE(fscanf(file, "%d %*d %d", &system.row_count, &system.entry_count) == 2);
    system.entries = malloc(system.entry_count * sizeof(Entry));
    system.rhs = malloc(system.row_count * sizeof(double));
    REQUIRE(system.entries && system.rhs);
    for (Entry *entry = system.entries; entry < system.entries + system.entry_count; ++entry) {
        REQUIRE(fscanf(file, "%d %d %lf", &entry->row, &entry->column, &entry->value) == 3);
        --entry->row;
        --entry->column;
    }
    fclose(file);
    file = open_market_file(rhs_path);
    REQUIRE(fscanf(file, "%*d %*d") == 0);
    for (int row = 0; row < system.row_count; ++row) REQUIRE(fscanf(file, "%lf", &system.rhs[row]) == 1);
    fclose(file);
    return system;
}
