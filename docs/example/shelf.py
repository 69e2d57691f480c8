class Shelf:
    def __init__(self):
        self.pages_by_title = {}

    def add(self, title, pages):
        self.pages_by_title[title] = pages

    def longest(self):
        return max(self.pages_by_title, key=self.pages_by_title.get)


def reading_days(pages, pages_per_day):
    return -(-pages // pages_per_day)
