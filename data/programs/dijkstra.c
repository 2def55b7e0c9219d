/* Shortest paths from node 0 with a binary heap, in a graph whose edges are all inputs. */
#include <stdint.h>

#define NODES 256
#define DEGREE 4

uint8_t neighbour[NODES][DEGREE], weight[NODES][DEGREE];
uint32_t distance[NODES];
static uint32_t heap[NODES * DEGREE + 1]; /* distance << 8 | node */
static int size;

static void push(uint32_t item) {
    int place = size++;
    for (; place && heap[(place - 1) / 2] > item; place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = item;
}

static uint32_t pop(void) {
    uint32_t least = heap[0], item = heap[--size];
    int place = 0;
    for (int child; (child = 2 * place + 1) < size; place = child) {
        if (child + 1 < size && heap[child + 1] < heap[child]) child++;
        if (heap[child] >= item) break;
        heap[place] = heap[child];
    }
    heap[place] = item;
    return least;
}

void dijkstra(void) {
    for (int node = 0; node < NODES; node++) distance[node] = UINT32_MAX;
    distance[0] = 0;
    push(0);
    while (size) {
        uint32_t item = pop(), node = item & 0xFF;
        if (item >> 8 > distance[node]) continue;
        for (int edge = 0; edge < DEGREE; edge++) {
            uint32_t next = neighbour[node][edge], through = distance[node] + weight[node][edge];
            if (through < distance[next]) {
                distance[next] = through;
                push(through << 8 | next);
            }
        }
    }
}
