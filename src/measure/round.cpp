#include "linksurvey/measure/round.hpp"
