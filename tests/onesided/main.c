#include "support/case.h"

int main(int argc, char **argv)
{
	return runner_main_together(argc, argv, 4);
}
