#include "tui/list.h"

void list_fit(struct list *list, size_t count, struct area area)
{
    size_t height = area.height > 0 ? (size_t)area.height : 0;

    list->count = count;
    list->area = (struct area){area.top, (int)height};
    if (list->selected >= count)
        list->selected = count ? count - 1 : 0;
    if (list->first + height > count)
        list->first = count > height ? count - height : 0;
    if (height && list->selected >= list->first + height)
        list->first = list->selected + 1 - height;
    if (list->selected < list->first)
        list->first = list->selected;
}

size_t list_end(const struct list *list)
{
    size_t end = list->first + (size_t)list->area.height;

    return end < list->count ? end : list->count;
}

struct pen list_pen(const struct list *list, struct screen *screen, size_t row)
{
    struct pen pen = pen_at(screen, 0, list->area.top + (int)(row - list->first));
    bool is_selected = row == list->selected;

    if (is_selected) {
        struct pen background = pen;

        pen.attributes = REVERSED;
        pen_fill(&background, STYLE(0, REVERSED));
    }
    pen_write(&pen, PLAIN, is_selected ? ">" : " ");
    return pen;
}

static enum list_action move_by(struct list *list, long rows)
{
    long last = list->count ? (long)list->count - 1 : 0;
    long row = (long)list->selected + rows;

    row = row > last ? last : row;
    list->selected = row > 0 ? (size_t)row : 0;
    return LIST_MOVED;
}

static enum list_action click(struct list *list, int y)
{
    size_t row = list->first + (size_t)(y - list->area.top);

    if (y < list->area.top || row >= list_end(list))
        return LIST_IGNORED;
    if (row == list->selected)
        return LIST_OPENED;
    list->selected = row;
    return LIST_MOVED;
}

enum list_action list_handle(struct list *list, const struct input *input)
{
    switch (key_as_motion(input->key)) {
    case KEY_UP:
    case MOUSE_WHEEL_UP:
        return move_by(list, -1);
    case KEY_DOWN:
    case MOUSE_WHEEL_DOWN:
        return move_by(list, 1);
    case KEY_PAGE_UP:
        return move_by(list, -list->area.height);
    case KEY_PAGE_DOWN:
        return move_by(list, list->area.height);
    case KEY_HOME:
        return move_by(list, -(long)list->count);
    case KEY_END:
        return move_by(list, (long)list->count);
    case KEY_ENTER:
    case KEY_RIGHT:
        return list->count ? LIST_OPENED : LIST_IGNORED;
    case MOUSE_CLICK:
        return click(list, input->y);
    default:
        return LIST_IGNORED;
    }
}
