__thread int zone = 5;
int primitive(int index) {
    zone += index; // entered
    return zone; // added
}
